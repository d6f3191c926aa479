"""A module for each family of cases. To add a case, yield it from the module's cases()."""
