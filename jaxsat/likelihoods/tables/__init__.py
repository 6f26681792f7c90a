"""Everything that depends on the parameters, tabulated on fixed nodes."""
