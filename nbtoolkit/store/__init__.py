"""What is kept between kernels, in the user's own folder. docs/saved-valves.md has the layout."""

from nbtoolkit.store.files import StoreError, home
from nbtoolkit.store.saved import forget, restore, save

__all__ = ["StoreError", "forget", "home", "restore", "save"]
