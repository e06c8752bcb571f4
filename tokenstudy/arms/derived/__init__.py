"""Arms that are made from another arm, their base, by adding entries to it or dropping some."""
