import { QueryClient } from "@tanstack/react-query";
import { isTransient } from "./errors";

// The stream keeps data fresh, and a yard on this computer answers even when the browser says it is offline.
export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      staleTime: Number.POSITIVE_INFINITY,
      networkMode: "always",
      retry: (_failures, error) => isTransient(error),
      retryDelay: (failures) => Math.min(250 * 2 ** failures, 4000),
    },
    mutations: { networkMode: "always" },
  },
});
