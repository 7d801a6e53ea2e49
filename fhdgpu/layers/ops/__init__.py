"""The operations that divide objects into layers. All devices give the same bits."""
