"""The methods of Lillicrap's talk that search a board game."""
