// JSON requests to the API.

const TIMEOUT_MS = 30_000;

export class ApiError extends Error {
	// `status` is 0 if no response arrived. `detail` is the server's error message, if any.
	constructor(status, detail = "") {
		super(detail);
		this.status = status;
	}
}

export const getJson = (url) => requestJson("GET", url);

export const postJson = (url, body = {}) => requestJson("POST", url, body);

// Resolves to the parsed response body (null for status 204), or rejects with an ApiError.
export async function requestJson(method, url, body) {
	// Use the page's CSRF token, not the cookie: if another user signs in from another tab, this
	// page's requests are rejected instead of being attributed to that user.
	const csrfToken = document.querySelector('meta[name="csrf-token"]').content;
	const response = await fetch(url, {
		method,
		headers: { "Content-Type": "application/json", "X-CSRFToken": csrfToken },
		body: JSON.stringify(body),
		signal: AbortSignal.timeout(TIMEOUT_MS),
	}).catch(() => {
		throw new ApiError(0);
	});
	if (response.status === 204) return null;
	const responseBody = await response.json().catch(() => undefined);
	if (!response.ok) throw new ApiError(response.status, responseBody?.detail);
	if (responseBody === undefined) throw new ApiError(0); // truncated, or from a captive portal
	return responseBody;
}
