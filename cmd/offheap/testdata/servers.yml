  servers:
   - 10.0.0.1:6379:1 alpha
   - 10.0.0.2:6379:2 beta
