"""A team's camofox server: starting it, keeping it up, and acting in its tabs."""
