"""What every arm costs and loses, with intervals."""
