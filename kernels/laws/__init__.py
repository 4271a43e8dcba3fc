"""Conservation laws, and the family of schemes that solves any of them."""
