"""KiteSampler: adaptive importance sampling of a Cobaya posterior."""
