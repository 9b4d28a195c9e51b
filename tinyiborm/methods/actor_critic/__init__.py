"""The actor-critics of Lillicrap's talk "Deep Reinforcement Learning at Scale"."""
