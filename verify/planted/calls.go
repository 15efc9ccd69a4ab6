package main

// callsBugs are the guards of Resize, Reset and readers.
var callsBugs = []bug{}
