"""Records and manifests, on disk and back, and the seeded draws that an audit repeats."""
