"""The one training loop, and the objectives and samplers that make it each method."""
