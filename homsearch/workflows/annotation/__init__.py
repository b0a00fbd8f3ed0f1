"""From hits to answers: a name for each protein, and its domains."""
