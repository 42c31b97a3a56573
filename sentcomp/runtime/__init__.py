"""What every part needs from the machine: devices, extras, atomic output and the terminal."""
