// JSON values in localStorage under `prefix`. Each value has its own key, so that tabs do not
// overwrite each other's values. A value that exceeds the quota is kept in memory.
export class PrefixedStorage {
	memoryFallback = new Map();

	constructor(prefix) {
		this.prefix = `${prefix}:`;
	}

	get(name) {
		return this.memoryFallback.get(name) ?? JSON.parse(localStorage.getItem(this.prefix + name));
	}

	set(name, value) {
		try {
			localStorage.setItem(this.prefix + name, JSON.stringify(value));
			this.memoryFallback.delete(name);
		} catch {
			this.memoryFallback.set(name, value);
		}
	}

	delete(name) {
		localStorage.removeItem(this.prefix + name);
		this.memoryFallback.delete(name);
	}

	getValues() {
		const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
		const storedNames = keys.map((key) => key.slice(this.prefix.length));
		const names = new Set([...storedNames, ...this.memoryFallback.keys()]);
		return [...names].map((name) => this.get(name)).filter(Boolean);
	}

	// Calls `listener` with each value that another tab sets, or with null for a deletion.
	watch(listener) {
		addEventListener("storage", ({ key, newValue }) => {
			if (key?.startsWith(this.prefix)) listener(JSON.parse(newValue));
		});
	}
}
