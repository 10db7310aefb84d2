seed: 0
points: 50
deviations: [1, 5]  # of the blobs at (-4, -4) and (4, 4)
radii: [32, 0.5]  # the noise's sigma is half of each
epsilons: 41  # from 1e-6 to 1e4

# Models are fitted each way, and tested on blobs that have moved toward each other.
fit: {rho: 1, epsilon: 0.01, repeats: 30}
shifts: [0, 1, 2, 3, 4]
