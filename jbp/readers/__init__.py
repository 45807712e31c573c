"""Users' files as patterns: tables, workbooks, NumPy, LENS and FANN."""
