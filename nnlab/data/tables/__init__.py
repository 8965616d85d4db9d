"""Tables: one typed representation of text files, workbooks, Parquet files and DataFrames.

`reader` fills a `TypedTable`. Columns that a library could type keep their values. The others go
through `column_parser`, which applies the text rules once for each distinct value.
"""
