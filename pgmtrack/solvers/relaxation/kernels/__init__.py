"""The compiled loops of the relaxations."""
