"""Read and write other tools' vector formats."""
