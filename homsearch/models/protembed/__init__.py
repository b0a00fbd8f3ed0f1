"""ProtEmbed (Melvin et al. 2011): a linear embedding of what PSI-BLAST or HHsearch finds."""
