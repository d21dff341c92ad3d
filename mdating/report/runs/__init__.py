"""Tables, figures and reports of training runs, of `mdating evaluate`, and of `mdating compare`."""
