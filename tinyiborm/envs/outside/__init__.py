"""Tasks that others wrote: Gymnasium's, PettingZoo's and the user's own."""
