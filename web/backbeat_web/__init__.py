"""What a browser or an HTTP client talks to: the web server and Flower."""
