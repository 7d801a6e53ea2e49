"""The operations and CPU loops behind detection."""
