"""A module for each kind of mirror, with `reflect(site, team, asked) -> Reflected`: one pass at what is owed."""
