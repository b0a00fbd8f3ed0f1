"""Disordered regions: finding and cutting them, and gathering their homologs."""
