// A stand-in for libnvidia-ml.so.1, with the calls that Warmgate makes. Macros choose the hardware and the faults.
#include <stdio.h>

#ifndef COUNT
#define COUNT 1
#endif
#ifndef NAME
#define NAME "Simulated"
#endif
#ifndef LOST // a bit for each GPU that has fallen off the bus
#define LOST 0
#endif
#ifndef INIT_STATUS
#define INIT_STATUS success
#endif
#ifndef MEMORY_STATUS
#define MEMORY_STATUS success
#endif
#ifndef MIB
#define MIB 40960ULL
#endif
#ifndef NUMA_STATUS
#define NUMA_STATUS not_supported
#endif
#ifndef ADDRESSING
#define ADDRESSING 1 // HMM, which an ordinary GPU has with the open kernel modules
#endif

enum { success = 0, uninitialized = 1, not_supported = 3, too_small = 7, gpu_is_lost = 15, version_mismatch = 25 };

struct gpu { unsigned index; unsigned long long millijoules; };
struct process { unsigned id; unsigned long long bytes; unsigned gpu_instance, compute_instance; };

static struct gpu gpus[COUNT];
static int starts;

const char *nvmlErrorString(int status) { return status == gpu_is_lost ? "GPU is lost" : "Driver Not Loaded"; }

int nvmlInit_v2(void) {
	starts++;
	return INIT_STATUS;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
	*count = COUNT;
	return starts == 1 ? success : uninitialized;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct gpu **gpu) {
	*gpu = &gpus[index];
	gpus[index].index = index;
	return success;
}

int nvmlDeviceGetUUID(struct gpu *gpu, char *text, unsigned size) {
	snprintf(text, size, "GPU-%u", gpu->index);
	return LOST >> gpu->index & 1 ? gpu_is_lost : success;
}

int nvmlDeviceGetName(struct gpu *gpu, char *text, unsigned size) {
	snprintf(text, size, NAME);
	return success;
}

int nvmlDeviceGetMemoryInfo(struct gpu *gpu, unsigned long long bytes[3]) {
	bytes[0] = MIB << 20;
	bytes[1] = bytes[0] / 4;
	bytes[2] = bytes[0] - bytes[1];
	return MEMORY_STATUS;
}

int nvmlDeviceGetUtilizationRates(struct gpu *gpu, unsigned percent[2]) {
	percent[0] = 25;
	percent[1] = 60;
	return success;
}

int nvmlDeviceGetPowerUsage(struct gpu *gpu, unsigned *milliwatts) {
	*milliwatts = 71500;
	return success;
}

int nvmlDeviceGetTemperature(struct gpu *gpu, int sensor, unsigned *celsius) {
	*celsius = 35;
	return sensor == 0 ? success : not_supported;
}

int nvmlDeviceGetClockInfo(struct gpu *gpu, int clock, unsigned *megahertz) {
	*megahertz = clock == 1 ? 1410 : clock == 2 ? 1215 : 0;
	return success;
}

#ifndef OLD_DRIVER
int nvmlDeviceGetTotalEnergyConsumption(struct gpu *gpu, unsigned long long *millijoules) {
	gpu->millijoules += 5000000250;
	*millijoules = gpu->millijoules;
	return success;
}

int nvmlDeviceGetComputeRunningProcesses_v3(struct gpu *gpu, unsigned *count, struct process *list) {
	if (*count < 2) {
		return too_small;
	}
	*count = 2;
	list[0] = (struct process){7, 1 << 30, -1, -1};
	list[1] = (struct process){8, 1 << 30, -1, -1};
	return success;
}

int nvmlDeviceGetNumaNodeId(struct gpu *gpu, unsigned *node) {
	*node = 1;
	return NUMA_STATUS;
}

int nvmlDeviceGetAddressingMode(struct gpu *gpu, unsigned mode[2]) {
	mode[1] = ADDRESSING;
	return mode[0] == (1 << 24 | 8) ? success : version_mismatch;
}
#endif
