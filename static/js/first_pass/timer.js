const MAX_IDLE_SECONDS = 30;

// Measures active time. Excludes time in a hidden tab, and caps each idle period.
export class Timer {
	#seconds = 0;
	#lastUpdateTime = performance.now();
	#isRunning = !document.hidden;

	constructor() {
		for (const eventType of ["keydown", "pointerdown", "wheel", "visibilitychange"]) {
			document.addEventListener(eventType, () => this.getSeconds(), { passive: true });
		}
	}

	restart(seconds = 0) {
		this.getSeconds();
		this.#seconds = seconds;
	}

	getSeconds() {
		const now = performance.now();
		if (this.#isRunning) this.#seconds += Math.min((now - this.#lastUpdateTime) / 1000, MAX_IDLE_SECONDS);
		this.#lastUpdateTime = now;
		this.#isRunning = !document.hidden;
		return Math.round(this.#seconds * 100) / 100;
	}
}
