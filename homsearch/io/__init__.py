"""Reading proteins, alignments, labels and tables."""
