"""Judging searches of labelled domains."""
