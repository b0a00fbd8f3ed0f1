"""One search: candidates, vectors, scores, rounds and hits."""
