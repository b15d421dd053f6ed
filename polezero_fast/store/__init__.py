"""Our files: table schemas, the Parquet dataset, model files."""
