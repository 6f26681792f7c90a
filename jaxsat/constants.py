"""Physical constants in jaxsat's units: M☉/h, Mpc/h and km/s."""

SPEED_OF_LIGHT = 299_792.458
"""c, in km/s."""
GRAVITATIONAL_CONSTANT = 4.300917270e-9
"""G, in Mpc (km/s)² / M☉."""
HUBBLE_DISTANCE = SPEED_OF_LIGHT / 100
"""c / H₀, in Mpc/h."""
CRITICAL_DENSITY = 2.77536627e11
"""3 H₀² / (8π G), in (M☉/h) / (Mpc/h)³."""
CMB_TEMPERATURE = 2.7255
"""The temperature of the cosmic microwave background today, in K."""
COLLAPSE_THRESHOLD = 1.68647
"""δ_c, the linear overdensity of spherical collapse in an Einstein-de Sitter universe."""
LN10 = 2.302585092994046
"""ln 10."""
