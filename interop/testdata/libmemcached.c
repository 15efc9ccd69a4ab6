// Prints the index of the server that libmemcached picks for each line of its
// input. It connects to none of them.
//
// Each server is three arguments: "socket" or a port, a host or path, and a weight.
#include <libmemcached/memcached.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
	memcached_st *mc = memcached_create(NULL);
	memcached_behavior_set(mc, MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED, 1);
	for (char **arg = argv + 1; arg + 2 < argv + argc; arg += 3) {
		memcached_return_t status = strcmp(arg[0], "socket") == 0
			? memcached_server_add_unix_socket_with_weight(mc, arg[1], atoi(arg[2]))
			: memcached_server_add_with_weight(mc, arg[1], atoi(arg[0]), atoi(arg[2]));
		if (status != MEMCACHED_SUCCESS) {
			fprintf(stderr, "%s: %s\n", arg[1], memcached_strerror(mc, status));
			return 1;
		}
	}
	char key[MEMCACHED_MAX_KEY];
	while (fgets(key, sizeof key, stdin)) {
		printf("%u\n", memcached_generate_hash(mc, key, strcspn(key, "\n")));
	}
	return 0;
}
