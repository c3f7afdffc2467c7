// A fake libnvidia-ml.so.1, with one GPU and only the calls that the router makes.
#include <stdio.h>

enum { success = 0, not_supported = 3 };

int nvmlInit(void) { return success; }
int nvmlDeviceGetCount(unsigned *count) { return *count = 1, success; }
int nvmlDeviceGetHandleByIndex(unsigned index, void **gpu) { static int only; return *gpu = &only, success; }
int nvmlDeviceGetUUID(void *gpu, char *text, unsigned size) { return snprintf(text, size, "GPU-0"), success; }
int nvmlDeviceGetName(void *gpu, char *text, unsigned size) { return snprintf(text, size, "Simulated"), success; }
int nvmlDeviceGetMemoryInfo(void *gpu, unsigned long long bytes[3]) { return bytes[0] = 4000, bytes[1] = 1000, bytes[2] = 3000, success; }
int nvmlDeviceGetUtilizationRates(void *gpu, unsigned percent[2]) { return percent[0] = percent[1] = 50, success; }
int nvmlDeviceGetPowerUsage(void *gpu, unsigned *milliwatts) { return *milliwatts = 300000, success; }
int nvmlDeviceGetTotalEnergyConsumption(void *gpu, unsigned long long *millijoules) { return *millijoules = 1000, success; }
int nvmlDeviceGetTemperature(void *gpu, int sensor, unsigned *celsius) { return *celsius = 60, success; }
int nvmlDeviceGetClockInfo(void *gpu, int clock, unsigned *megahertz) { return *megahertz = 1500, success; }
int nvmlDeviceGetComputeRunningProcesses(void *gpu, unsigned *count, void *processes) { return not_supported; }
