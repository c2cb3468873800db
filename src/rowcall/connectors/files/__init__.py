"""CSV and Parquet files, offered to DuckDB as a relation."""
