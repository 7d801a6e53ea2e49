"""What the detector learns from its views, and how a store keeps it."""
