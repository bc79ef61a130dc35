"""Playing episodes: `act`, `compare`, `play`, and setting an agent up for them."""
