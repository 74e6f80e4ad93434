library_files += files('addresses.c')
