"""Indexes on disk. index/README.md describes the format."""
