"""How the time and memory of every public call grow when one of its sizes grows tenfold."""
