"""Rate constants of elementary steps: saddle points, barriers, tunnelling and Arrhenius fits."""
