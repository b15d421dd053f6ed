"""Reading other programs' score files and trial lists."""
