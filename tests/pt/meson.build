executable('pt_stand_in', 'tools/stand_in.c', dependencies: libsonde)
