"""The result tables: their names, columns and keys, and how they are looked up and written out."""
