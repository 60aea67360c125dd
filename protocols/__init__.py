"""What the bird experiences, as pure logic: events in, actions out."""
