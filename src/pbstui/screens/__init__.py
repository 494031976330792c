"""The console's screens. `actions` lists what keys do, and `widgets` holds the shared parts."""
