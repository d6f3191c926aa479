"""What ./run does. Only the standard library may be imported here."""
