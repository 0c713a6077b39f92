"""What builds the bundled data and fetches its sources. It is not part of the wheel."""
