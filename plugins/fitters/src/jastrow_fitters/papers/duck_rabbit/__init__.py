"""The duck-rabbit continua of Hu, DuTell, Girshick and Corbett."""
