package main

// filesBugs is empty, since the tests of a shared cache's file are external ones, which
// are not compiled here.
var filesBugs []bug
