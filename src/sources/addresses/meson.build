library_files += files()
