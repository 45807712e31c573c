"""How subjects are laid out on cores, devices and hosts. Nothing here changes a result but by rounding."""
